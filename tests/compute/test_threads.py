from threading import get_ident

from nosomap.compute.threads import as_task, side_by_side


def threads_and_results():
    threads, results = zip(*side_by_side(lambda n: (get_ident(), n), range(9)), strict=True)
    return set(threads), list(results)


def test_results_keep_their_order_and_a_task_keeps_to_its_thread(monkeypatch):
    monkeypatch.setenv("NOSOMAP_THREADS", "4")
    threads, results = threads_and_results()
    assert get_ident() not in threads
    assert results == list(range(9))
    assert as_task(threads_and_results) == ({get_ident()}, results)
