"""Work that is kept on disk: workspaces, autosaves and intensity models."""

from .autosave import Autosave, Unsaved, unsaved_work
from .models import load_model, save_model
from .opening import ImageNeeded, Workspace, is_workspace, open_workspace
from .saving import Snapshot, save_workspace
from .schema import SUFFIX

__all__ = [
    "SUFFIX",
    "Autosave",
    "ImageNeeded",
    "Snapshot",
    "Unsaved",
    "Workspace",
    "is_workspace",
    "load_model",
    "open_workspace",
    "save_model",
    "save_workspace",
    "unsaved_work",
]
