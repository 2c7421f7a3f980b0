"""The state of the default random stream."""

from tinygrad_like._C import Generator, Tensor, default_generator


def manual_seed(seed: int) -> Generator:
    """Restarts the default stream from this seed."""
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Restarts the default stream from a random seed, and returns it."""
    return default_generator.seed()


def initial_seed() -> int:
    """The seed of the default stream."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The whole state of the default stream."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Goes back to a state from `get_rng_state`."""
    default_generator.set_state(new_state)
