from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import napari_mrs as mrs
from napari_mrs import phantoms
from napari_mrs.spectra.brain import solver
from napari_mrs.spectra.threads import one_blas_thread


def threads():
    """Those of numpy's and scipy's own libraries. Other packages may load theirs later."""
    own = (pool for pool in threadpool_info() if pool["prefix"] == "libscipy_openblas")
    return {pool["num_threads"] for pool in own}


def in_a_short_lived_thread(function, *arguments):
    """While a thread that has set a limit lives, threadpoolctl lets no other set one."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, *arguments).result()


@pytest.fixture(autouse=True)
def two_threads():
    with one_blas_thread():
        if not threads():
            pytest.skip("numpy and scipy share the system's BLAS")
    before = in_a_short_lived_thread(threadpool_limits, 2)
    yield
    in_a_short_lived_thread(before.restore_original_limits)


def test_a_fit_runs_on_one_thread_and_gives_the_others_back(monkeypatch):
    seen, solved = set(), solver._solved
    monkeypatch.setattr(solver, "_solved", lambda *given: seen.update(threads()) or solved(*given))
    mrs.metabolite_maps(phantoms.single_voxels(counts=(1, 1, 1))[0].spectra)
    assert (seen, threads()) == ({1}, {2})


@pytest.mark.parametrize("order_of_ends", [(0, 1), (1, 0)])
def test_fits_that_overlap_in_two_threads_leave_no_limit_behind(order_of_ends):
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        fits = [(thread, one_blas_thread()) for thread in (first, second)]
        for thread, fit in fits:
            thread.submit(fit.__enter__).result()
        during = threads()
        for thread, fit in (fits[at] for at in order_of_ends):
            thread.submit(fit.__exit__, None, None, None).result()
        assert (during, threads()) == ({1}, {2})
        with one_blas_thread():
            assert threads() == {1}
