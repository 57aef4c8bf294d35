"""The three Labels layers of one image. They are known by identity, never by name or place."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from napari.layers import Image, Labels, Layer
from psygnal import Signal

from .geometry import check_same_grid, placement, same_grid, shape_of, spacing_of
from .mirror import Mirror

if TYPE_CHECKING:
    from napari.components import ViewerModel

Role = Literal["result", "background", "objects"]
NAMES: dict[Role, str] = {
    "result": "Segmentation",
    "background": "Background seeds",
    "objects": "Object seeds",
}
_RESULT_OPACITY = 0.4
_BRUSHES_ACROSS = 60  # so many of the first brush span the image


class LayerSet:
    """A deleted layer loses nothing, since the journal holds its voxels; it returns when next needed."""

    edited = Signal(str)  # with the role, as for `Mirror`
    refreshed = Signal(str)
    label_picked = Signal(int)

    def __init__(
        self,
        viewer: ViewerModel,
        image: Image,
        blank: Callable[[], Any],
        keys: Mapping[str, Callable[[], object]],
    ) -> None:
        self.mirrors: dict[Role, Mirror] = {}
        self._viewer, self._image, self._blank, self._keys = viewer, image, blank, keys
        self._contour = 0
        self._spacing = spacing_of(image)
        self._brush = max(1, round(max(shape_of(image)[-2:]) / _BRUSHES_ACROSS)) * min(self._spacing[-2:])
        viewer.layers.events.removed.connect(self._removed)
        viewer.dims.events.order.connect(self._fit_brush)
        viewer.dims.events.ndisplay.connect(self._fit_contour, position="first")
        self._bind_keys(image, True)

    def close(self, remove: bool) -> None:
        self._viewer.layers.events.removed.disconnect(self._removed)
        self._viewer.dims.events.order.disconnect(self._fit_brush)
        self._viewer.dims.events.ndisplay.disconnect(self._fit_contour)
        self._bind_keys(self._image, False)
        for role in list(self.mirrors):
            self.release(role, remove)

    def layer(self, role: Role) -> Labels | None:
        return self.mirrors[role].layer if role in self.mirrors else None

    def find(self, role: Role) -> Labels | None:
        """Return a free layer on the image's grid that goes by the role's name."""
        layers = self._viewer.layers
        start = layers.index(self._image)
        for layer in (*layers[start:], *layers[:start]):
            is_free = isinstance(layer, Labels) and not Mirror.is_taken(layer)
            if is_free and layer.name.startswith(NAMES[role]) and same_grid(layer, self._image):
                return layer
        return None

    def make(self, role: Role) -> None:
        opacity = _RESULT_OPACITY if role == "result" else 1
        self._attach(role, self.add(Labels(self._blank(), name=NAMES[role], opacity=opacity, **self.grid)))

    @property
    def grid(self) -> dict[str, Any]:
        return placement(self._image)

    def add(self, layer: Layer) -> Layer:
        """Add a layer, leaving the brush in the user's hand."""
        active = self._viewer.layers.selection.active
        mode = active.mode if active else None
        self._viewer.layers.append(layer)
        if active and any(active is mirror.layer for mirror in self.mirrors.values()):
            self._viewer.layers.selection.active = active
            active.mode = mode
        return layer

    def adopt(self, role: Role, layer: Labels) -> None:
        if Mirror.is_taken(layer):
            raise ValueError(f"'{layer.name}' is in use already, here or in another panel.")
        if layer.multiscale:
            raise ValueError(f"'{layer.name}' is multiscale, and napari cannot paint on such layers.")
        check_same_grid(layer, self._image)
        if role in self.mirrors:
            self.release(role, remove=self.mirrors[role].layer.name.startswith(NAMES[role]))
        self._attach(role, layer)

    def release(self, role: Role, remove: bool) -> None:
        mirror = self.mirrors.pop(role)
        layer = mirror.layer
        mirror.release()
        layer.events.brush_size.disconnect(self._brush_resized)
        layer.events.selected_label.disconnect(self._picked)
        self._bind_keys(layer, False)
        del layer.undo, layer.redo
        layer.editable = False  # which empties napari's own history, now out of step
        layer.editable = True
        if remove and layer in self._viewer.layers:
            self._viewer.layers.remove(layer)

    def set_aside(self, aside: bool) -> None:
        """Hide the layers while another image is worked on, and leave their names to that one's."""
        for role, mirror in self.mirrors.items():
            names = NAMES[role], f"{NAMES[role]} ({self._image.name})"
            if mirror.layer.name.startswith(NAMES[role]):
                mirror.layer.name = names[aside]
            mirror.layer.visible = not aside

    def follow_image(self) -> None:
        before, self._spacing = self.finest_step, spacing_of(self._image)
        self._brush *= self.finest_step / before
        for mirror in self.mirrors.values():
            for name, value in self.grid.items():
                setattr(mirror.layer, name, value)

    def take_brush(self, role: Role, mode: str = "paint") -> None:
        layer = self.mirrors[role].layer
        layer.visible = True
        self._viewer.layers.selection.active = layer
        layer.mode = mode

    @property
    def brush(self) -> float:
        """The brush's diameter in the image's units; it keeps it from one view to another."""
        return self._brush

    @brush.setter
    def brush(self, diameter: float) -> None:
        self._brush = diameter
        self._fit_brush()

    @property
    def unit(self) -> str:
        unit = self._image.units[-1]
        return f"{unit:~P}" if str(unit) != "pixel" else "px" if set(self._spacing) == {1} else "mm"

    @property
    def finest_step(self) -> float:
        """The unit of napari's brush size in the present view."""
        spacing, extra = self._spacing, self._viewer.dims.ndim - self._image.ndim
        shown = [spacing[axis - extra] for axis in self._viewer.dims.displayed if axis >= extra]
        return min(shown or spacing)

    @property
    def is_outline(self) -> bool:
        return self._contour > 0

    def show_outline(self, outline: bool) -> None:
        self._contour = int(outline)
        self._fit_contour()

    def _attach(self, role: Role, layer: Labels) -> None:
        mirror = self.mirrors[role] = Mirror(layer, self._viewer.dims)
        mirror.edited.connect(partial(self.edited.emit, role))
        mirror.refreshed.connect(partial(self.refreshed.emit, role))
        layer.undo, layer.redo = self._keys["Control-Z"], self._keys["Control-Shift-Z"]
        layer.events.brush_size.connect(self._brush_resized)
        if role != "background":
            layer.events.selected_label.connect(self._picked)
        self._bind_keys(layer, True)
        self._fit_brush()
        if role == "result" and self._contour:
            self._fit_contour()

    def _bind_keys(self, layer: Layer, bound: bool) -> None:
        for key, action in self._keys.items():
            layer.bind_key(key, _as_binding(action) if bound else None, overwrite=True)

    def _removed(self, event: Any) -> None:
        for role in [role for role, mirror in self.mirrors.items() if mirror.layer is event.value]:
            self.release(role, remove=False)

    def _picked(self, event: Any) -> None:
        if event.source.selected_label > 0:
            self.label_picked.emit(int(event.source.selected_label))

    @property
    def _brush_size(self) -> int:
        return max(1, int(np.rint(self._brush / self.finest_step)))

    def _brush_resized(self, event: Any) -> None:
        if event.source.brush_size != self._brush_size:
            self.brush = event.source.brush_size * self.finest_step

    def _fit_brush(self) -> None:
        for mirror in self.mirrors.values():
            mirror.layer.brush_size = self._brush_size

    def _fit_contour(self) -> None:
        contour = self._contour if self._viewer.dims.ndisplay == 2 else 0  # napari has none in 3-D
        if (layer := self.layer("result")) and layer.contour != contour:
            layer.contour, layer.opacity = contour, 1 if contour else _RESULT_OPACITY


def _as_binding(action: Callable[[], object]) -> Callable[[Layer], None]:
    def binding(layer: Layer) -> None:
        action()

    return binding
