"""Views of a comparison's tables. A view computes no verdict."""
