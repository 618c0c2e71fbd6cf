"""The sizes past which an operation is refused before it allocates."""

# 1 GiB of float64. Working on such a result takes a few times as much.
MAX_NUMBERS = 2**27
# All that a fit holds at once: 3 GiB.
MAX_WORKING_NUMBERS = 3 * 2**27
# Draws are written once and need no working copies, so they may be larger: 16 GiB.
MAX_DRAWN_NUMBERS = 2**31


def require_room(n_numbers: int, what: str, remedy: str, limit: int = MAX_NUMBERS) -> None:
    """Refuse a result of more than `limit` numbers, and name the way out."""
    if n_numbers > limit:
        raise ValueError(
            f"Too large: {what} would take {n_numbers / 2**27:,.1f} GiB of memory, and the "
            f"limit is {limit / 2**27:g} GiB. {remedy}"
        )
