"""What the steps share about an AnnData: its slots, checks, presets, cached views and blocks."""
