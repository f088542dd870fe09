"""The bundled training presets. This folder is installed as the package `echomatch_presets`."""
