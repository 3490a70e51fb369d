projects:
  shop:
    sops:
      ageKeyFile: age-key.txt
    vault:
      paths:
        - secret/data/shop
