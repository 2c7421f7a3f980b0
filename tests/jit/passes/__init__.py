"""One file for each pass: what it does to a plan, and where it must hold back."""
