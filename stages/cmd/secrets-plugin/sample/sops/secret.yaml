apiVersion: v1
kind: Secret
metadata:
    name: db
stringData:
    password: ENC[AES256_GCM,data:l15WnK4tcOS8ppETjA==,iv:ufCc0SSA8Fyfdo50FE7hzHFxBhrs83wo8HoWjJh9eZQ=,tag:aAfTg3vvONKd1cPynmChvg==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBlR1FxZ1JBM3UxK2NOOTE4
            SmtVVnVwMElIc0FsaytKNnhaWm80R0xOVUJ3CkxnWnRtMjhGNnpXMkxrVTVWVlQ2
            UmNucVdEVWpWeFRWVmxrd1dlcnJyZ3MKLS0tIEdUZ3lNZnlmVlFWTjJnbEkvSEhn
            OEZGL2pRR3BCVDIxSm9Ha2FLSWNtS0EKy+6tXi7njqcSsHR/LwKJHG2Atbe7teli
            tYZF+WVAfM1eR1E7peYwNULySFD7/hw+VYhiJFvQwd3UqbHXQg8n9w==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1627cvjn7r9mgrsly0a627j597ygu2wg88726tm3jwau3zkz0hu3qw2lwk2
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-25T14:48:00Z"
    mac: ENC[AES256_GCM,data:9soVYo1WOC6irIpnmvWQ1egMiEsnrbEg0KRX6+2G38zuSvZgWq6qe6p+O7/+RjsgvSq2pzCpyhPXexRGGbRkeJsf4y1di94DSAiz48jKsNht44XydXVJsq+1er8D+dudJdisVEpnPT6h8FUgsRzvdmYKa5jkkYrLF0Ra6kLkuNM=,iv:jgt825ieD2PMyE/EXblF2IupCmK6RExy0KlU5IAEKFY=,tag:z4aDp2AgTo0NnprHrQj3MA==,type:str]
    version: 3.13.3
