"""Patch-Cuts (Brunner, Chittajallu, Kurkure and Kakadiaris, 2010): graph cuts between patches."""

from .extraction import Patches, extract_patches, require_room
from .graph import PatchGraph
from .terms import WEIGHTS, likelihood_ratios

__all__ = ["WEIGHTS", "PatchGraph", "Patches", "extract_patches", "likelihood_ratios", "require_room"]
