# Compiles Client.cs against the WCF assemblies that PowerShell ships, and runs it.
$ErrorActionPreference = 'Stop'
$wcf = 'Primitives', 'Http' | ForEach-Object { "$PSHOME/System.ServiceModel.$_.dll" }
Add-Type -Path $wcf
Add-Type -Path "$PSScriptRoot/Client.cs" -ReferencedAssemblies ($wcf + (Get-Item "$PSHOME/ref/*.dll").FullName) `
    -IgnoreWarnings -CompilerOptions '/nowarn:1701,1702'
[Client]::Serve()
