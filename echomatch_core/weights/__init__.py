"""The bundled checkpoints and their model cards."""
