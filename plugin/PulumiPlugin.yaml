# For `pulumi package add`, from git or from a clone. The checkout's root would load the SDK, and not the plugin.
runtime:
  name: nodejs
  options:
    typescript: false
