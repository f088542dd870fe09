"""The library's messages name the command line's options. In the window they name its controls."""

import re

_BASE = r"--(?:truth-|map-)?base"
_COUNTING = "'Vertices count' in the file dialog"
# Each is a whole phrase, so a file's name that holds an option's is left as it is.
_CONTROLS = {
    rf"Give {_BASE} 0 or {_BASE} 1": f"Choose one under {_COUNTING}",
    rf"Give {_BASE} ([01])": rf"Set {_COUNTING} to 'From \1'",
    rf"give {_BASE} ([01])": rf"set {_COUNTING} to 'From \1'",
    rf"or {_BASE} ([01])": r"or to 'From \1'",
    r"Give a truth map with --truth, or": "Press 'Truth…' under Match, or open",
    r"Give a length with --scale": "Write a 'scale' among the session's inputs",
    r"--scale must be": "The session's 'scale' must be",
    r"as given by --scale": "the session's own scale",
    r"with --features": "with its features",
    r"or give --force to replace it": "or agree to replace it",
    r"with --set start_from=": "with 'Start from' set to ",
    r" with --set:": " with these settings:",
    r"^--set\b": "The setting",
    r"Use --device cpu, or close other": "Close other",
    r"Run 'echoviewer match --all' again": "Open the folder of its meshes",
}


def in_window_words(message: str) -> str:
    for pattern, words in _CONTROLS.items():
        message = re.sub(pattern, words, message)
    return message
