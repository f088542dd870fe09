from typing import Annotated, Literal

from typer import Argument, Option


def cache(
    action: Annotated[Literal["show", "clear"], Argument(metavar="[show|clear]")] = "show",
    clear: Annotated[bool, Option("--clear", help="The same as 'clear'.")] = False,
) -> None:
    """Show where matches, scores, operators and features are kept and how much room they take, or clear them."""
    from echomatch_core.shapes.disk_cache import cache_entries, cache_folder, cache_limit, trim

    if clear or action == "clear":
        print(f"Freed {trim(0) / 1e6:,.1f} MB.")
    sizes = [status.st_size for status in cache_entries().values()]
    print(
        f"{cache_folder()}: {len(sizes):,} entries, {sum(sizes) / 1e6:,.1f} MB of at most {cache_limit() / 1e6:,.0f}."
    )
