"""Making a rough map smooth: registration, spectral upsampling, and the user's own corrections."""
