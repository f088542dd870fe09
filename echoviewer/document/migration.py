"""Sessions of earlier formats, brought up to this one so that they show the matches that they showed."""

from echoviewer.document.session import FORMAT, Column, Session

_WAS_DEFAULT = "bodies"  # the checkpoint that format 1 calls "default"


def migrated(session: Session) -> Session:
    if session.format > 1:  # format 3 only adds keys
        return session.changed(format=FORMAT)
    return session.changed(
        format=FORMAT,
        columns=tuple(map(_column, session.columns)),
        figure=session.figure.changed(notes=False),
        checksums={_WAS_DEFAULT if name == "default" else name: own for name, own in session.checksums.items()},
    )


def _column(column: Column) -> Column:
    """Unless it was told to, format 1 refined only what was spelt "default"."""
    if column.checkpoint == "default":
        column = column.changed(checkpoint=_WAS_DEFAULT, label=column.label or "default")
    if column.checkpoint and column.refine is None:
        column = column.changed(refine=column.checkpoint == _WAS_DEFAULT)
    return column
