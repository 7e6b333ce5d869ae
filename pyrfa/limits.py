"""Refusing at once what is too large to finish."""

MAX_ROWS = 100_000_000
MAX_COVARIATES = 5_000
MAX_LEVELS = 100_000
MAX_TREES = 100_000


def require_at_most(limit: int, count: int, things: str) -> None:
    if count > limit:
        raise ValueError(f"There are {count:,} {things}; the limit is {limit:,}.")


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    if n_bytes < 1e8:
        return
    import psutil

    if n_bytes > (total := psutil.virtual_memory().total):
        raise MemoryError(
            f"{what} would need about {n_bytes / 1e9:,.0f} GB, "
            f"and this machine has {total / 1e9:,.0f}. {remedy}"
        )
