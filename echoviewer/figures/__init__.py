"""Figures for papers: cells, shadows, labels, PNG and PDF."""
