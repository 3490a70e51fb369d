app: {project: shop}
