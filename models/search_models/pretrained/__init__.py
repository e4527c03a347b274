"""Pretrained backbones: finding their files, loading them, and cutting them into blocks."""
