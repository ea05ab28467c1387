"""A job from files to results: plan, learn, solve the tiles, write."""

from fusion.pipeline.to_folder import fuse

__all__ = ["fuse"]
