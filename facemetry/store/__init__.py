"""What a site keeps in SQL. Only `index` needs the numerics; the rest is safe for the API process."""
