import psutil


def test_the_test_cluster_listens_on_loopback_only(slurm):
    addresses = [
        connection.laddr.ip
        for daemon in slurm.daemons.values()
        for connection in psutil.Process(daemon.pid).net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert addresses == ["127.0.0.1"] * 3
