"""Case definitions, matching, masking, attrition and balance."""
