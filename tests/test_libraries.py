import os

from search import libraries


def test_an_endless_download_timeout_is_cut_to_one_that_sockets_take(monkeypatch):
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1500000000")
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "300")
    libraries.configure()
    assert 3600 < int(os.environ["HF_HUB_ETAG_TIMEOUT"]) < 2**31 / 1000
    assert os.environ["HF_HUB_DOWNLOAD_TIMEOUT"] == "300"
