"""Generating rows from SQL alone: `learn` what it wants, `draw` batches of rows, then build, look and mend."""
