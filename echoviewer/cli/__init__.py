"""The command line: one thin module a command. Each imports what it needs only when it runs."""

import sys

COMMANDS = (
    *("view", "demo", "check", "match", "transfer", "evaluate", "sweep"),
    *("train", "make-pairs", "figure", "export", "benchmark", "cache"),
)


def main() -> None:
    from importlib import import_module

    import typer

    from echomatch_core import __version__
    from echomatch_core.errors import explained
    from echoviewer.compute.allocator import keep_freed_memory, share_cores

    keep_freed_memory()
    share_cores()
    arguments = sys.argv[1:]
    if arguments == ["--version"]:
        print(f"echoviewer {__version__}")
        return
    if not arguments or arguments[0] not in (*COMMANDS, "--help", "-h"):
        arguments.insert(0, "view")

    app = typer.Typer(
        help="Match two partial 3D shapes. 'echoviewer A B' opens them in the window, as 'view A B' does.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(lambda: None)  # so that a single command keeps its name
    for name in arguments[:1] if arguments[0] in COMMANDS else COMMANDS:
        module = name.replace("-", "_")
        app.command(name)(getattr(import_module(f"{__name__}.{module}"), module))
    try:
        app(arguments, prog_name="echoviewer")
    except Exception as error:
        if (known := explained(error)) is None:
            raise
        print(f"error: {known}", file=sys.stderr)
        sys.exit(2)
