"""Which of the open layers a method is given: its channels and its mask."""

from dataclasses import replace
from typing import TYPE_CHECKING

from psygnal import Signal

from napari_mrs.data import Case
from napari_mrs.errors import InputError

from .case import Item, image_item
from .scripts import call_code

if TYPE_CHECKING:
    from .session import Session


class Inputs:
    """The user's choices outlast the case: they pass to the next case's layers of those names."""

    chosen = Signal()  # the user has picked a channel or a mask

    def __init__(self, session: "Session") -> None:
        self.session = session
        self.channels: dict[int, bool] = {}  # by item's id: whether it is used
        self.outlines: dict[int, str] = {}  # the layer names, by id, of what could be the mask
        self.mask: int | None = None  # the id of the one that bounds the work
        self.b_values: dict[float, str] = {}  # those that are channels, each with its series
        self._ticked_by_name: dict[str, bool] = {}

    def follow(self) -> None:
        """Take in a change of the open case."""
        self._list_channels()
        self._list_outlines()

    def use_channel(self, layer_name: str, on: bool = True) -> None:
        item = self.session.item_named(layer_name)
        self.channels[item.id] = self._ticked_by_name[item.name] = on
        self.chosen.emit()

    def use_b_value(self, b: float) -> None:
        """Make one b-value of the open diffusion series a channel, and so of each later case."""
        if (series := self._series_with(b)) is None:
            raise InputError(f"no open series has an image at b = {b:g}")
        self.b_values[b] = self.session.channel_name(series)
        volume = series.volume.at_b_value(b)
        if volume.name not in self.session.channels:
            item = replace(image_item(volume.name, volume), moves_with=series.id, visible=False)
            self.session.attach([item])

    @property
    def b_values_in_case(self) -> list[float]:
        """Those that were made channels, and that a series of the open case holds."""
        return [b for b in self.b_values if self._series_with(b)]

    def _series_with(self, b: float) -> Item | None:
        images = self.session.case.items("channel")
        return next((x for x in images if round(b) in map(round, x.volume.b_values)), None)

    def use_mask(self, layer_name: str | None) -> None:
        self.mask = self.session.item_named(layer_name).id if layer_name else None
        self.chosen.emit()

    def case(self) -> Case:
        """The open case, with the channels and the mask that are chosen."""
        return self.session.to_case(*self._layer_names())

    @property
    def some_channels(self) -> tuple[str, ...]:
        """The names of those that are ticked, or none if all are."""
        if all(self.channels.values()):
            return ()
        return tuple(map(self.session.channel_name, self._ticked()))

    def _ticked(self) -> list[Item]:
        return [item for item in self.session.case.images if self.channels.get(item.id)]

    def _layer_names(self) -> tuple[list[str], str | bool]:
        """The layer names of the channels and of the mask."""
        mask = self.outlines[self.mask] if self.mask else False
        return list(map(self.session.layer_name, self._ticked())), mask

    def case_code(self, takes_channels: bool) -> str:
        channels, mask = self._layer_names()
        keywords = {"channels": channels} if takes_channels else {}
        return f"case = {call_code('mrs.viewer.case_of', 'viewer', **keywords, mask=mask)}"

    def _list_channels(self) -> None:
        images, usual = self.session.case.images, self.session.case.default_channels
        if not images:
            self._ticked_by_name.clear()
        if list(self.channels) != [item.id for item in images]:
            superseded = [x for x in images if x not in usual and x.name in (u.name for u in usual)]
            self.channels = {
                x.id: x not in superseded and self._ticked_by_name.get(x.name, x in usual)
                for x in images
            }

    def _list_outlines(self) -> None:
        """The mask is the case's own, unless the user has chosen another outline, or none."""
        session, before = self.session, self.outlines
        self.outlines = {x.id: session.layer_name(x) for x in session.case.items("mask", "truth")}
        # A cohort's next case takes over the layers, and with them the user's choice.
        by_name = {name: key for key, name in self.outlines.items()}
        now = {key: key if key in self.outlines else by_name.get(before[key]) for key in before}
        own = next((item.id for item in reversed(session.case.items("mask"))), None)
        if self.mask:
            self.mask = now.get(self.mask) or own
        elif own not in now.values():
            self.mask = own
