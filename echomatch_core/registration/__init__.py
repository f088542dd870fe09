"""Laying one surface on another, and making a rough map smooth by it."""
