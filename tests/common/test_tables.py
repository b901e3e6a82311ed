import pytest

from darkforest.pipeline.common import tables
from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.common.tables import read_columns, read_table


def table(tmp_path, text):
    path = tmp_path / "table.txt"
    path.write_bytes(text.encode())
    return read_table(path)


@pytest.mark.parametrize(
    "text",
    [
        "k,P\n0.1,20\n0.2,1e1\n",
        "k P\n0.1   20\n 0.2 10\n",
        "# k P\n0.1 20\n# a remark\n0.2 10  # another\n",
        "k\tP\t\n0.1\t20\t\n\n0.2\t10\t\n",
        "\ufeffK;p\r\n0.1;20\r\n0.2;10\r\n;\r\n",
        "| k | P |\n| 0.1 | 20 |\n| 0.2 | 10 |\n",
        '"k","P"\n"0.1","20"\n"0.2","1.0D+01"\n',
        "Table 6\nFlux power of 12 quasars\n\nk, P\n0.1, 20\n0.2, 10\nNote. From 51 sections.\n",
        "Table 6\nk P\n0.1 20\n0.2 10\n",
        "P,name,k\n20,first,0.1\n10,second,0.2\n",
        "| k | P |\n|:---|---:|\n| 0.1 | 20 |\n| 0.2 | 10 |\n",
        "k P\n-------\n0.1 20\n0.2 10#remark\n=======\n",
        "k [s km^-1] P (km/s)\n0.1 20\n0.2 10\n",
        "k,P\ns/km,km/s\n0.1,20\n0.2,10\n",
        "k,P\nm,-\n0.1,20\n0.2,10\n",
        "k P\n- Msun/h\n0.1 20\n0.2 10\n",
        "# k, P\n0.1 20\n0.2 10\n",
        ",k,P\n,0.1,20\n,0.2,10\n",
        "k P\n\t0.1\t20\n\t0.2\t10\nTable 6\n",
        "\tk\tP\n0\t0.1\t20\n1\t0.2\t10\n",
        "% k P\n0.1\t20\n0.2\t10\n",
        "# P(k) at z=99\n#  1:k (h/Mpc)   2:P (Mpc/h)^3\n0.1 20\n0.2 10\n",
        "k  P  error of P\n0.1 20 1\n0.2 10 1\n",
        ",k,P\n0,0.1,20\n1,0.2,10\n",
        "k,P,note\n0.1,20,\n0.2,10,\n",
        "note,k,P\n,0.1,20\n,0.2,10\n",
        "a,k,b,P,c,d\nx,0.1,,20,y,\nx,0.2,,10,y,\n",
    ],
)
def test_layouts_give_the_same_columns(tmp_path, text):
    read = table(tmp_path, text)
    assert read.column("k") == [0.1, 0.2]
    assert read.column("P") == [20, 10]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k,P\n0.1,20\n0.2\n0.3,5\n", "line 3 has 1 cells"),
        ("k,P\n0.1,20\n0.2,nan\n", "line 3, column 2: 'nan'"),
        ("k;P\n0,1;20,5\n0,2;10,5\n", "decimals with a point"),
        ("k,Q\n0.1,20\n", "no column named 'P'"),
        ("P,P\n0.1,20\n", "more than one column"),
        ("k,P,e\n0.1,20,1\n0.2,n/a,n/a\n", "line 3, column 2: 'n/a'"),
        ("k,P,e\n0.1,...,...\n0.2,10,1\n", "line 2, column 2"),
        ("k,P,e\n0.1,20,1\n0.2,,\n", "line 3 has 1 cells"),
        ("P,k,e\n#N/A,0.1,1\n10,0.2,1\n", "line 2, column 1: '#N/A'"),
        ("k,P\n0.1,20\n0.2,#DIV/0!\n", "line 3, column 2"),
        ("P,k\nn/a,0.1\n10,0.2\n", "line 2, column 1: 'n/a'"),
        ("P,k\n20,0.1\n,0.2\n", "line 3, column 1: ''"),
        ("P,k\nabout 20,0.1\n10,0.2\n", "line 2, column 1"),
        ("path,P,e\nruns/a,n/a,1\nruns/b,10,1\n", "line 2, column 2"),
        ("path,P,e\nruns/a,20,1\nruns/b,n/a,1\n", "line 3, column 2"),
        ("path,P\nruns/a,20\nruns/b,?\n", "line 3, column 2"),
        ("only words\n", "no rows of numbers"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        table(tmp_path, text).column("P")


@pytest.mark.parametrize("delimiter", [",", "\t", " "])
def test_a_table_may_lead_with_text(tmp_path, delimiter):
    read = table(tmp_path, "path,alpha\nruns/a,0.1\nruns/b,0\n".replace(",", delimiter))
    assert (read.text("path"), read.column("alpha")) == (["runs/a", "runs/b"], [0.1, 0])


def test_a_stated_column_is_a_name_or_counts_from_one(tmp_path):
    read = table(tmp_path, "k,Heat amplitude\n0.1,20\n")
    assert [read.place(stated) for stated in (1, "2", "heat_amplitude")] == [0, 1, 1]
    with pytest.raises(InputError, match="Count from 1 to 2"):
        read.place(0)


def long_table(tmp_path, monkeypatch, header, row, changes):
    """400 rows, read in several stretches, with some lines replaced."""
    monkeypatch.setattr(tables, "_END_CHARACTERS", (100, 400))
    monkeypatch.setattr(tables, "_STRETCH_CHARACTERS", 500)
    lines = [changes.get(n, row).format(k=n / 8, P=1000 - n) for n in range(400)]
    path = tmp_path / "long.txt"
    path.write_text("\n".join([header, *lines, "A note at the foot of the table"]))
    return read_columns(path, lambda table: [table.place("P"), table.place("k")])


@pytest.mark.parametrize(
    ("header", "row", "changes"),
    [
        ("k,P", "{k},{P}", {}),
        ("# a long preamble\n" * 10 + "# k P", "  {k}   {P}", {}),
        ("k;name;P;", "{k};some text;{P};", {}),
        (",k,P", ",{k},{P}", {}),
        ("| k | P |", "| {k} | {P} |", {}),
        ('"k","P"', '"{k}","{P}"', {}),
        ("k\tP", "{k}\t{P}", {100: "\n# a remark\n{k}\t{P}", 200: "{k}D0\t{P}  # another"}),
        ("note,k,P,e", "x,{k},{P},1", {0: ",{k},{P},1"}),
        ("note,k,P,e", ",{k},{P},1", {200: '"x",{k},{P},1'}),
    ],
)
def test_long_tables_read_as_short_ones_do(tmp_path, monkeypatch, header, row, changes):
    values = long_table(tmp_path, monkeypatch, header, row, changes)
    assert values.tolist() == [[1000 - n, n / 8] for n in range(400)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,2", "line 252 has 2 cells"),
        ("1,2,3,4", "line 252 has 4 cells"),
        ("1,nan,3", "line 252, column 2"),
        ("#N/A,2,3", "line 252, column 1"),
    ],
)
def test_a_fault_deep_in_a_long_table_is_named(tmp_path, monkeypatch, line, message):
    with pytest.raises(InputError, match=message):
        long_table(tmp_path, monkeypatch, "k,P,e", "{k},{P},1", {250: line})
