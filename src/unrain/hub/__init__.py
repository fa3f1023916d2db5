"""The cloud side: it keeps the edges' samples, learns from them, and releases what passes the gate."""
