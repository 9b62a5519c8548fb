import gzip

import pytest

from oculomics.errors import BadInputError
from oculomics.release.gene_files import read_gene_sets, read_genes

GENE_LOC = "7\t2\t500\t900\t-\tBBB\n5\t1\t100\t200\t+\tAAA\n9\tX\t1\t2\t+\tXXX\n"
BOTH = [["5", "AAA", 1, 100, 200], ["7", "BBB", 2, 500, 900]]


def written(tmp_path, text, name="genes.txt"):
    data = text if isinstance(text, bytes) else text.encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return tmp_path / name


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (GENE_LOC, BOTH),
        (GENE_LOC.replace("\t", " "), BOTH),
        (GENE_LOC.replace("\t", "   "), BOTH),
        ("\ufeff" + GENE_LOC.replace("\n", "\r\n"), BOTH),
        (GENE_LOC.replace("\n", "\t\n"), BOTH),
        ('"5",1,100,200,"+","AAA"\n"7",2,500,900,"-","BBB"\n', BOTH),
        ("5 1 100 200 AAA\n7 2 500 900 BBB\n", BOTH),
        ("Symbol,Gene ID,Chr,Start,End\nBBB,7,chr2,500,900\nAAA,5,chr1,100,200\n", BOTH),
        ("5 1 100 200\n", [["5", "5", 1, 100, 200]]),
        ("GENE_CHROMOSOME\tGENE_START\tGENE_END\tGENE_NAME\n1\t1\t2\tA\n", [["A", "A", 1, 1, 2]]),
    ],
)
def test_each_layout_of_locations_gives_the_same_frame(tmp_path, text, expected):
    genes = read_genes(written(tmp_path, text))
    assert list(genes) == ["gene_id", "symbol", "chromosome", "start", "end"]
    assert genes.to_numpy().tolist() == expected


def test_overlapping_rows_are_joined_and_scattered_genes_left_out(tmp_path, caplog):
    text = "A 1 10 90\nA 1 20 30\nA 1 80 95\nB 1 10 20\nB 1 50 60\nC 1 1 5\nC 2 1 5\n"
    text += "D chrX 1 5\nE two 1 5\n"
    assert read_genes(written(tmp_path, text)).to_numpy().tolist() == [["A", "A", 1, 10, 95]]
    assert "2 genes in several places" in caplog.text
    assert "1 genes on unknown chromosomes" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "neither a table"),
        ("chr1\t100\t200\tAAA\n", "neither a table"),
        ("chr,start,end\n1,1,2\n", "needs the columns"),
        ("5 1 200 100\n", "1 rows without"),
        ("5 1 100 200\n6 1 x 300\n", "not numbers"),
        ("5 X 100 200\n", "no gene on chromosomes"),
    ],
)
def test_faulty_locations_are_refused(tmp_path, text, message):
    with pytest.raises(BadInputError, match=message):
        read_genes(written(tmp_path, text))


@pytest.mark.parametrize("name", ["NCBI38.gene.loc", "genes.hg38.v32.csv", "genes_GRCh38.tsv.gz"])
def test_locations_named_for_another_build_are_refused(tmp_path, name):
    path = written(tmp_path, GENE_LOC, name)
    assert len(read_genes(path, "hg38")) == len(read_genes(path)) == 2
    with pytest.raises(BadInputError, match=r"builds differ.* on GRCh38, .* on GRCh37"):
        read_genes(path, "GRCh37")


@pytest.mark.parametrize("name", ["sets.gmt", "sets.gmt.gz"])
def test_a_gmt_file_gives_each_member_once(tmp_path, name):
    text = "\ufeffOne set\t\tB\tA\tA\t\t\r\n\r\nEmpty\tnone\r\nTwo\thttp://x\t12\r\n"
    assert read_gene_sets(written(tmp_path, text, name)).to_numpy().tolist() == [
        [name, "One set", "A"],
        [name, "One set", "B"],
        [name, "Two", "12"],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("set,about,A,B\n", "line 1, is not a gene set"),
        ("set\t\tA\nset\t\tB\n", "line 2: an earlier set"),
        ("set\tA\n", "has no gene set"),
        ("set\t\tA\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_faulty_gmt_file_is_refused(tmp_path, text, message):
    with pytest.raises(BadInputError, match=message):
        read_gene_sets(written(tmp_path, text))
