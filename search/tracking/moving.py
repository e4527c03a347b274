"""Mending the working folder's MLflow store after the folder has been moved or copied.

MLflow keeps the absolute path of every artifact, and has no call that changes one.
"""

import re
from pathlib import Path
from urllib.parse import quote, unquote

from sqlalchemy import NullPool, create_engine, text

LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
DEFAULT_PLACE = re.compile(r"(?P<root>(?P<scheme>file://)?(?P<path>/.*/mlruns))/(?P<experiment>\d+)")


def follow_move(uri: str, mlruns: Path) -> None:
    """Point to `mlruns` if the experiments' artifacts are here, or if the place that they name is gone."""
    with create_engine(uri, poolclass=NullPool).begin() as database:
        locations = database.scalars(text("SELECT artifact_location FROM experiments"))
        moves = {}
        for place in filter(None, (DEFAULT_PLACE.fullmatch(location or "") for location in locations)):
            old = Path(unquote(place["path"]) if place["scheme"] else place["path"])
            if old != mlruns and ((mlruns / place["experiment"]).is_dir() or not old.parent.exists()):
                moves[f"{place['root']}/"] = (
                    f"file://{quote(str(mlruns))}/" if place["scheme"] else f"{mlruns}/"
                )
        for old_root, new_root in moves.items():
            for table, column in LOCATIONS:
                database.execute(
                    text(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column}, 1, length(:old)) = :old"
                    ),
                    {"old": old_root, "new": new_root},
                )
