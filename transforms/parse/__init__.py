"""A TeX parser that produces a tree with source spans."""
