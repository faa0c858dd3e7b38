<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>org.lminspector.LMInspector</id>
  <name>LM Inspector</name>
  <summary>See where a language model stores a fact, and rewrite it</summary>
  <metadata_license>CC0-1.0</metadata_license>
  <project_license>MIT</project_license>
  <developer id="org.lminspector">
    <name>The LM Inspector developers</name>
  </developer>
  <description>
    <p>
      Type a factual prompt and watch causal tracing show which layers and tokens carry the answer. Rewrite the fact
      with ROME or another editor, compare what the model writes before and after, and measure its perplexity and
      accuracy. Everything runs on your own computer.
    </p>
  </description>
  <launchable type="desktop-id">org.lminspector.LMInspector.desktop</launchable>
  <provides>
    <binary>lm-inspector</binary>
    <mediatype>application/x-lm-inspector-workspace</mediatype>
  </provides>
  <content_rating type="oars-1.1"/>
</component>
