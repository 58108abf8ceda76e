"""Tiny omics files, and a dataset read back whole."""

import numpy as np

from nosomap.storage.matrix import blocks_of

SAMPLES = ["01", "02", "S3"]
FEATURES = ["TP53", "007", "BDNF", "COMT"]
VALUES = np.array([[1.5, 2.25, -3.125], [0.5, np.nan, 7.75], [10.5, 1204.5, 12], [4, 5, 2**-20]])
MATRIX = (
    f"probe,01,02,S3\nTP53,1.5,2.25,-3.125\n007,0.5,,7.75\nBDNF,10.5,1204.5,12\nCOMT,4,5,{2**-20}\n"
)
SHEET = "sample,Diagnosis,Age (y),site\nS3,bipolar,52.5,007\n01,bipolar,41,007\n02,control,NA,012\n"
SHEET_ROWS = [
    ("01", "bipolar", 41.0, "007"),
    ("02", "control", None, "012"),
    ("S3", "bipolar", 52.5, "007"),
]

SERIES_MATRIX = """\
!Series_geo_accession\t"GSE1"
!Sample_title\t"one"\t"two"
!Sample_geo_accession\t"GSM1"\t"GSM2"
!Sample_characteristics_ch1\t"Disease State: bipolar"\t"age: 30"
!Sample_characteristics_ch1\t"age: 41"\t"disease state: control"
!Sample_characteristics_ch1\t""\t"drawn at: 09:30"
!Sample_platform_id\t"GPL1"\t"GPL1"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"
"001"\t1.5\tnull
"b"\t3\t4
!series_matrix_table_end
"""
PLATFORM = """\
^PLATFORM = GPL1
#ID = probe
!platform_table_begin
ID\tGene Symbol\tENTREZ_GENE_ID\tChr\tMAPINFO
b\tA /// B\t1 /// 2\tchrM\t73
001\t---\t\tchr07\t1,200
c\t5" end
!platform_table_end
"""
FAMILY = f"""\
^SERIES = GSE1
!Series_sample_id = GSM1
!Series_sample_id = GSM2
{PLATFORM}^SAMPLE = GSM1
!Sample_characteristics_ch1 = sex: F; age: 41
!Sample_platform_id = GPL1
!sample_table_begin
ID_REF\tVALUE
001\t1.5
b\t3
!sample_table_end
^SAMPLE = GSM2
!Sample_characteristics_ch1 = age: 30
!Sample_platform_id = GPL1
!sample_table_begin
ID_REF\tCALL\tVALUE
c\tP\t9
b\tA\t4
!sample_table_end
"""
GDS = """\
^DATASET = GDS1
!dataset_platform = GPL1
^SUBSET = GDS1_1
!subset_description = bipolar
!subset_sample_id = GSM2
!subset_type = disease state
^DATASET = GDS1
#GSM1 = Value for GSM1: one; src: blood
!dataset_table_begin
ID_REF\tIDENTIFIER\tGSM1\tGSM2
b\tA\t3\t4
!dataset_table_end
"""


def saved(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def table(workspace, dataset, name):
    return workspace.sql(f"FROM {dataset.name}.{name}")


def values_of(dataset):
    """Features x samples, as the studies read them."""
    everyone = range(dataset.details["rows"]["samples"])
    return np.vstack([block.read(everyone) for block in blocks_of(dataset)])


def noted(dataset):
    return "\n".join(dataset.details["notes"])
