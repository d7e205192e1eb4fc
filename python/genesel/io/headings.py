"""Classification of row and column headings by the content that they indicate."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from functools import lru_cache

from genesel.data.identifiers import normalise_heading


class Role(Enum):
    """The content under a heading that is not the id of one gene or one sample."""

    ID = auto()
    GENE_ID = auto()
    SYMBOL = auto()
    ACCESSION = auto()
    GENE_METADATA = auto()
    SAMPLE_ID = auto()
    CLASS = auto()
    PHENOTYPE = auto()
    COVARIATE = auto()
    DESCRIPTION = auto()


GENE_ROLES = {Role.GENE_ID, Role.SYMBOL, Role.ACCESSION, Role.GENE_METADATA}
SAMPLE_METADATA_ROLES = {Role.CLASS, Role.PHENOTYPE, Role.COVARIATE}
SAMPLE_ROLES = {Role.SAMPLE_ID, *SAMPLE_METADATA_ROLES}
ID_ROLES = {Role.ID, Role.GENE_ID, Role.SYMBOL, Role.ACCESSION, Role.SAMPLE_ID}

# Matched against normalised headings. No pattern may match a gene symbol (GC, IDS, y).
_ROLE_PATTERNS = {
    Role.ID: """id|names?|index|identifier|rownames?|rowid|uniqid|unnamed0|indexlevel0
        |hybridizationref""",
    Role.GENE_ID: """idref|targetid|trackingid|compositeelementref|(gene|probe|probeset|feature
        |transcript|ensembl|ensembl(gene|transcript)|genestable|ilmn|cpg|mirna|protein
        )s?(ids?|idversion|identifier)?""",
    Role.SYMBOL: """(gene|hugo|hgnc|mgi|prgene|approved|official|officialgene)?symbols?|hugo|hgnc
        |(gene|externalgene|geneshort|target|feature|probe)names?|ilmngene|detector""",
    Role.ACCESSION: """(entrez|ncbi|refseq|genbank|unigene|uniprot|locus)(gene)?(ids?)?
        |(gene)?accession(number)?|gbacc""",
    Role.GENE_METADATA: """chr|chrom|chromosome(name)?|seqnames?|strand|width|position|cytoband
        |(gene|tx|chrom)?(start|end|stop)(position|bp)?|(gene|transcript|effective|exon)?length(bp|kb)?
        |(gene|transcript)(bio)?type|biotype|codeclass|gccontent|percentgc|gweight|transcriptids
        |gene(description|title)|(abs)?call|.*detection(pval|pvalue)?|(adj|adjusted)?[pq]val(ue)?
        |padj|fdr|log2?(fc|foldchange|cpm)|foldchange|lfcse|basemean|aveexpr|stdev|variance|copies""",
    Role.SAMPLE_ID: """(sample|patient|subject|donor|specimen|participant|individual|array
        )s?(ids?|names?|no|number|barcode|identifier)?|barcode|geoaccession|gsm|files?|filename
        |caseid|cellid""",
    Role.CLASS: """(sample|true)?(class|classes|labels?|diagnosis|condition|group|phenotype
        )(labels?|names?|ids?|codes?)?""",
    Role.PHENOTYPE: """target|outcome|response|responder|category|cancer|histology|treatment
        |(cancer|tumou?r|cell|sample|tissue|disease)?(sub)?type|tissue|genotype|relapse|recurrence
        |(disease|vital|os|dfs|pfs|er|pr|her2)?(status|state|event)|disease|(tumou?r)?(stage|grade)
        |cluster|pam50""",
    Role.COVARIATE: """age(years|yrs|atdiagnosis)?|sex|gender|batch(id|no|number)?|site|cent(er|re)
        |plate|lane|well|rep|replicate|bmi|rin|race|ethnicity|smok(er|ing)(status)?|weight|height
        |dose|time(point)?|days?|daysto[a-z]+|(os|dfs|pfs|rfs|survival|followup)(time|days|months|years)
        |survival|(tumou?r)?purity|lib(rary)?size|normfactors?|sizefactors?|cohort|study|dataset
        |split|fold|date|year""",
    Role.DESCRIPTION: "descriptions?|desc|notes?|comments?|remarks?|annotation|title",
}
_ROLE = re.compile(
    "|".join(f"(?P<{role.name}>{pattern})" for role, pattern in _ROLE_PATTERNS.items()), re.VERBOSE
)
_LETTER_S_SUFFIX = re.compile(r"([a-z]S|[ _.-][Ss])$")  # "Sample S" is not "samples"
_PLACEHOLDER = re.compile(r"(row|column) \d+")


def get_role(heading: str) -> Role | None:
    if heading[-3:].isdigit():  # fast path for gene ids, of which there may be a million
        return None
    return _match_role(heading)


@lru_cache(maxsize=1 << 16)  # files of one sample each repeat the same symbols
def _match_role(heading: str) -> Role | None:
    match = _ROLE.fullmatch(normalise_heading(heading))
    if not match or not match.lastgroup or _LETTER_S_SUFFIX.search(heading):
        return None
    return Role[match.lastgroup]


def has_id_heading(headings: Iterable[str]) -> bool:
    return any(get_role(heading) in ID_ROLES for heading in headings)


def is_placeholder(heading: str) -> bool:
    """Return whether `heading` was generated for a row or column that had none."""
    return bool(_PLACEHOLDER.fullmatch(heading))


def make_unique(headings: Iterable[str]) -> list[str]:
    """Rename duplicate `headings` to name#2, name#3 and so on."""
    counts: dict[str, int] = {}
    for heading in headings:
        name = heading
        while name in counts:
            counts[heading] += 1
            name = f"{heading}#{counts[heading]}"
        counts[name] = 1
    return list(counts)
