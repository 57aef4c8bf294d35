from .launch import open_panel as open_panel
from .launch import open_viewer as open_viewer
from .panel import Panel as Panel
