from types import SimpleNamespace

from search.tracking import ui


def test_the_address_of_a_teams_ui_has_no_password():
    with ui.serving(SimpleNamespace(tracking_uri="https://me:secret@host/mlflow"), None) as address:
        assert address == "https://host/mlflow"
