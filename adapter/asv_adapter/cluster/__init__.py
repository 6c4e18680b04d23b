"""`run --scheduler`: a sweep spread over the hosts of a Dask cluster. Nothing else imports Dask."""
