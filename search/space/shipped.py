"""The YAML files that come with the package: spaces and promotion policies."""

from dataclasses import dataclass
from pathlib import Path

from search.errors import InputError, nearest

PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Shipped:
    kind: str
    installed: str
    """Their folder inside the installed package."""
    checkout: str
    """Their folder in the repository."""

    def files(self) -> dict[str, Path]:
        """By name."""
        folder = (
            PACKAGE / self.installed
            if (PACKAGE / self.installed).is_dir()
            else PACKAGE.parent / self.checkout
        )
        return {
            path.relative_to(folder).with_suffix("").as_posix(): path
            for path in sorted(folder.rglob("*.yaml"))
        }

    def find(self, given: str | Path) -> Path:
        """A file, or else a shipped one: `rccgnet` and `spaces/rccgnet.yaml` work in any folder."""
        if Path(given).is_file():
            return Path(given)
        name = Path(given).as_posix().removeprefix(f"{self.checkout}/").removesuffix(".yaml")
        if name not in self.files():
            hint = nearest(name, self.files())
            raise InputError(f"There is no file '{given}', nor a built-in {self.kind} of that name. {hint}")
        return self.files()[name]


SPACES = Shipped("space", "spaces", "spaces")
POLICIES = Shipped("policy", "policies", "mlflow")
