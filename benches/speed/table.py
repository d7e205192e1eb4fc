"""The table that each speed benchmark prints."""

from threadpoolctl import threadpool_limits

from support.markdown import print_table

HEADER = "Input", "Peer", "Peer (s)", "genesel (s)", "Speed-up", "Range"


def make_row(input_name, peer, peer_times, genesel_times):
    """Compare the best times. The range also uses the slowest run of each side."""
    peer_time, time = min(peer_times), min(genesel_times)
    bounds = f"{peer_time / max(genesel_times):.1f}-{max(peer_times) / time:.1f}"
    return input_name, peer, f"{peer_time:.3g}", f"{time:.3g}", f"{peer_time / time:.1f}x", bounds


def format_input(name, X):
    return f"{name} ({X.shape[0]:,} x {X.shape[1]:,})"


def print_speed_table(title, compare, cases):
    """Print the rows of `compare(*case)` for each case, with BLAS and OpenMP on one thread."""
    with threadpool_limits(1):
        print_table(title, [HEADER, *(row for case in cases for row in compare(*case))])
