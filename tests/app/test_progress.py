import threading

from corrigo.terminal import progress


def test_a_log_gets_lines_while_no_item_ends(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_LONGEST_SILENCE", 0.01)
    shown, asked = progress.TerminalProgress(), threading.Semaphore(0)
    shown.start("correct", 12, lambda: asked.release() or 0)
    # Once at the start, and once for each line.
    assert all(asked.acquire(timeout=60) for _ in range(3))
    shown.finish()
    assert capsys.readouterr().err.count("correct      0/12") >= 2
