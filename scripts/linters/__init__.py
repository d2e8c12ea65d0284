"""Runs every linter on the files that are its business."""
