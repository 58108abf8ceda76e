-- What a source fills, by name, with the columns that it has.
CREATE TABLE people (
    subject_id BIGINT,
    source_subject_id VARCHAR,
    sex VARCHAR,
    anchor_age INTEGER,
    anchor_year INTEGER,
    anchor_year_group VARCHAR,
    real_anchor_year INTEGER,
    born DATE,
    died DATE,
    race VARCHAR
);

CREATE TABLE stays (
    subject_id BIGINT,
    visit_id BIGINT,
    source_visit_id VARCHAR,
    admitted TIMESTAMP,
    discharged TIMESTAMP,
    age INTEGER,
    admission_type VARCHAR,
    insurance VARCHAR,
    marital_status VARCHAR,
    race VARCHAR,
    died_in_hospital BOOLEAN,
    provider VARCHAR
);

-- Diagnoses as they are written. `stated` is the ICD version that the source gives, if it does,
-- and 0 for another coding system.
CREATE TABLE entries (
    subject_id BIGINT,
    visit_id BIGINT,
    noted TIMESTAMP,
    position INTEGER,
    stated TINYINT,
    cell VARCHAR
);

CREATE TABLE titles (stated TINYINT, cell VARCHAR, title VARCHAR);
