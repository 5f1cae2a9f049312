"""The busy scenery: a cluster that people already live in."""
