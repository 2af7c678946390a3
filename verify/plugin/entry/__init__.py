"""pytest's entry point, installed as `pytest_shapeproof`.

pytest rewrites the assertions of a plugin's top-level packages. If it finds none, as with our
namespace, it takes the next level for them, and so rewrites any user's own `ops` or `shapes`.
"""

pytest_plugins = ["shapeproof.verify.plugin"]
