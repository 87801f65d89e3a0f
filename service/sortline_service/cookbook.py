"""The recipes that a line can switch between, and the models that they use."""

import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from sortline_hardware.errors import InputError
from sortline_service import workshop
from sortline_service.config import Config
from sortline_service.config_file import ConfigFile
from sortline_service.recipe import Recipe, id_of
from sortline_service.store import Store
from sortline_service.store.history import StoredRecipe
from sortline_service.store.models import MOST_MODELS, Models, safe_name
from sortline_service.supervisor import Supervisor
from sortline_service.vision.model_file import BUNDLED
from sortline_service.words import RefusedError

MOST_RECIPES = 500


class Cookbook:
    """The switch's place belongs to the line, not to a choice of recipe. So these recipes have none."""

    def __init__(self, file: ConfigFile, line: Supervisor, store: Store, shop: workshop.Workshop):
        self.models = Models(store.folder)
        self._file, self._line, self._store, self._shop = file, line, store, shop
        self._lock = threading.RLock()
        self._adopted: tuple[str, StoredRecipe] | None = None  # under the id that parts give for it

    def active(self) -> StoredRecipe:
        """The first call for a recipe enters it, with a copy of its model, so that there is a way back to it."""
        running, adopted = self._line.snapshot.recipe, self._adopted
        if adopted and adopted[0] == running.id:
            return adopted[1]
        recipe = replace(running, switch=None)
        name = f"{Path(recipe.model.rpartition('@')[0]).stem} {recipe.id[:4]}"
        if not self._store.problem:
            with suppress(InputError):  # a later call tries again
                self._adopted = adopted = (running.id, self._adopt(recipe, name))
                return adopted[1]
        return StoredRecipe(recipe.id, recipe.facts(), name, None)

    def recipes(self) -> list[StoredRecipe]:
        """The active one first, then the others as they were last used."""
        self.active()
        return self._store.history().named_recipes()

    def find(self, recipe: str) -> StoredRecipe:
        """Also one that parts give, with the name of the recipe that was chosen then."""
        history = self._store.history()
        if not (stored := history.recipe(recipe)):
            raise RefusedError("not_found", recipe)
        chosen = history.recipe(id_of(stored.facts | {"switch": None})) or stored
        return stored._replace(name=chosen.name, used_at=chosen.used_at)

    def save(self, name: str, model: str, gates: Mapping[str, int]) -> StoredRecipe:
        with self._lock:
            recipe, known = Recipe(model, self.models.manifest(model), dict(gates)), self.recipes()
            if unknown := gates.keys() - set(recipe.manifest.types):
                raise RefusedError("unknown_type", min(unknown))
            self.require_gates(gates)
            if same := [one.name for one in known if one.id == recipe.id]:
                raise RefusedError("same_recipe", same[0])
            if len(known) >= MOST_RECIPES:
                raise RefusedError("too_many", MOST_RECIPES)
            self._store.save_recipe(recipe)
            return self._call(recipe.id, name)

    def rename(self, recipe: str, name: str) -> StoredRecipe:
        with self._lock:
            renamed, self._adopted = self._call(self._named(recipe).id, name), None
            return renamed

    def remove(self, recipe: str) -> StoredRecipe:
        """Its row stays, for the parts that it has decided."""
        with self._lock:
            if (named := self._named(recipe)).id == self.active().id:
                raise RefusedError("in_use", named.name)
            self._store.label_recipe(recipe, name=None, used_at=None)
            return named

    def activate(self, recipe: str) -> StoredRecipe:
        with self._file.held(), self._lock:
            self.active()
            config = self._config_with(recipe)
            assert config.model.path
            folder, path = self._file.path.absolute().parent, config.model.path
            changes = {
                "model": {"path": (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()},
                "gates": {gate.number: {"types": gate.types} for gate in config.gates},
            }
            with self._file.changed(changes) as changed:
                self._line.change_recipe(changed)
            return self.active()

    def previous(self) -> StoredRecipe:
        earlier = [one for one in self.recipes() if one.used_at and one.id != self.active().id]
        if not earlier:
            raise RefusedError("no_earlier_recipe")
        return earlier[0]

    def trial(self, recipe: str, newest: int) -> dict[str, Any]:
        return self._shop.do(workshop.trial, self._config_with(recipe), newest)

    def model_of(self, running: Recipe) -> Path:
        return self.models.paths().get(running.model) or self._file.config.model.path or BUNDLED

    def require_room(self) -> None:
        if len(self.models.paths()) >= MOST_MODELS:
            raise RefusedError("too_many", MOST_MODELS)

    def keep_model(self, path: Path) -> str:
        self.require_room()
        return self.models.add(path)

    def add_model(self, name: str, upload: bytes) -> str:
        try:
            with tempfile.TemporaryDirectory(prefix="sortline-upload-") as folder:
                path = Path(folder, safe_name(name))
                path.write_bytes(upload)
                self._shop.do(workshop.check_model, path)
                return self.keep_model(path)
        except OSError as error:
            raise RefusedError("cannot_write", error) from error

    def remove_model(self, model: str) -> None:
        with self._lock:
            if users := [one.name for one in self.recipes() if one.facts["model"] == model]:
                raise RefusedError("in_use", users[0])
            self.models.remove(model)

    def _adopt(self, recipe: Recipe, name: str) -> StoredRecipe:
        if recipe.model not in self.models.paths():
            self.models.add(self.model_of(recipe))
        known = self._store.history().named_recipes()
        if not (known and known[0].id == recipe.id and known[0].used_at):
            self._store.save_recipe(recipe)
            name = next((one.name for one in known if one.name and one.id == recipe.id), name)
            # Later than all others, even if the clock was set back.
            used_at = max([time.time(), *((one.used_at or 0) + 0.001 for one in known)])
            self._store.label_recipe(recipe.id, name=name, used_at=used_at)
        return self._named(recipe.id)

    def _call(self, recipe: str, name: str) -> StoredRecipe:
        if any(one.name == name and one.id != recipe for one in self.recipes()):
            raise RefusedError("name_taken", name)
        self._store.label_recipe(recipe, name=name)
        return self._named(recipe)

    def _named(self, recipe: str) -> StoredRecipe:
        stored = self._store.history().recipe(recipe)
        if not stored or not stored.name:
            raise RefusedError("not_found", recipe)
        return stored

    def _config_with(self, recipe: str) -> Config:
        facts = self._named(recipe).facts
        self.require_gates(facts["gates"])
        return self._file.config.with_recipe(self.models.path(facts["model"]), facts["gates"])

    def require_gates(self, gates: Mapping[str, int]) -> None:
        if unknown := set(gates.values()) - {gate.number for gate in self._file.config.gates}:
            raise RefusedError("unknown_gate", min(unknown))
