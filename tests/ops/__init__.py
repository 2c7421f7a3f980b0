"""The op table and the generic tests that run each of its records."""
