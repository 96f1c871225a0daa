"""What `import paddle` finds in a spawned child. It puts Oarlock in its own place."""

import oarlock

oarlock.install()
