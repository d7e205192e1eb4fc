"""Symbols from GFF3 files and from GEO platform files with long headers."""

import pytest

from genesel.io.read import read_cohort

ENSEMBL = [
    ("gene", "ID=gene:g1;Name=TP53;biotype=protein_coding"),
    ("mRNA", "ID=transcript:t1;Parent=gene:g1;Name=TP53-201;transcript_id=t1"),
    ("ncRNA_gene", "ID=gene:7157;Name=A%2CB;gene_id=7157"),
]
REFSEQ = [
    ("gene", "ID=g1;Name=TP53;gbkey=Gene;gene=TP53"),
    ("mRNA", "ID=rna-t1;Parent=g1;Name=t1;gene=TP53"),
    ("gene", "ID=gene-AB;Dbxref=GeneID:7157,HGNC:1;Name=A%2CB"),
]


def format_gff(features):
    header = "##gff-version 3\n" + "##sequence-region 1 1 9\n" * 1500
    return header + "".join(f"1\tx\t{kind}\t1\t9\t.\t+\t.\t{text}\n" for kind, text in features)


@pytest.mark.parametrize(
    "annotation",
    [
        format_gff(ENSEMBL),
        format_gff(REFSEQ),
        "^PLATFORM = GPL1\n"
        + "!Platform_sample_id = GSM1\n" * 2500
        + "#ID = probe\n!platform_table_begin\nID\tGene Symbol\ng1\tTP53\nt1\tTP53\n7157\tA,B\n"
        "!platform_table_end\n^SAMPLE = GSM1\nID_REF\tVALUE\nunknown\t7.5\n",
    ],
    ids=["Ensembl", "RefSeq", "GEO family"],
)
def test_genes_and_transcripts_get_the_symbol_of_the_gene(write_file, annotation):
    matrix = write_file("gene,a,b\ng1,1,2\nt1,3,4\n7157,5,6\nunknown,7,8\n")
    cohort = read_cohort(matrix, annotation=write_file(annotation, "genes"), require_labels=False)
    assert cohort.symbols.to_dict() == {"g1": "TP53", "t1": "TP53", "7157": "A,B"}
