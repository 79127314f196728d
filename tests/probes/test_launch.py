from inferdiff.probes import launch


def test_compiled_kernels_go_to_our_cache_where_the_chosen_folder_cannot_be_written(here, monkeypatch):
    monkeypatch.setenv("INFERDIFF_CACHE", str(here / "cache"))
    assert launch._kernel_cache("abc", "/proc/none") == here / "cache/kernels/abc"
    assert (here / "cache/kernels/abc").is_dir()
