"""The eigenproblem of TCA, SSTCA and IGLDA."""
