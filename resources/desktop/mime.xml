<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-lm-inspector-workspace">
    <comment>LM Inspector workspace</comment>
    <sub-class-of type="application/vnd.sqlite3"/>
    <glob pattern="*.lmspace"/>
    <icon name="org.lminspector.LMInspector"/>
  </mime-type>
</mime-info>
