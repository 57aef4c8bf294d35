"""Patch-Cuts (Brunner, Chittajallu, Kurkure and Kakadiaris, 2010): graph cuts between patches."""

from .extraction import Patches, extract_patches
from .graph import PatchGraph
from .terms import WEIGHTS, patch_preference

__all__ = ["WEIGHTS", "PatchGraph", "Patches", "extract_patches", "patch_preference"]
