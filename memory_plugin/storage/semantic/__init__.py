"""From text to vectors, and from there into Chroma."""
